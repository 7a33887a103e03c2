apiVersion: batch/v1
kind: Job
metadata:
  name: smoke-test
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: wget
          image: busybox:1.37
          command: [sh, -c, 'wget -O - http://web/products | grep keystone']
