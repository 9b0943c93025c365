"""The control loop: caches what it watches, wakes resources, decides, and applies the writes."""
