"""A local page that shows queues and jobs. It only reads, with the user's own credentials.

Feeds keep a slim copy of the cluster in memory. A page renders a template from them. An open page has a
WebSocket, on which it is sent again whenever it would look different.
"""
