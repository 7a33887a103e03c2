replicas: 1
image:
  tag: v1
