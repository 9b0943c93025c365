apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: queue-order
spec:
  description: With Kueue's visibility API, `queue` shows the order of admission, also to a user with few rights.
  steps:
    - name: BestEffortFIFO
      try:
        - script: {content: python order.py BestEffortFIFO}
    - name: StrictFIFO
      try:
        - script: {content: python order.py StrictFIFO}
