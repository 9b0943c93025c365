"""Kueue's queues as a user sees them: their quota, who holds it, and who waits in which order.

`views` is pure, and builds the picture from objects that were read in any way. `reading` reads them once.
"""
