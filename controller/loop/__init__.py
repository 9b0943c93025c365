"""The control loop: caches what it watches, queues resources that changed, and reconciles them."""
