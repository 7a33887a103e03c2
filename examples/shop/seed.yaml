apiVersion: batch/v1
kind: Job
metadata:
  name: seed
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: psql
          image: postgres:17-alpine
          envFrom: [{ secretRef: { name: database } }]
          command:
            - psql
            - --command
            - |
              INSERT INTO products VALUES ('keystone', 4900), ('voussoir', 1900) ON CONFLICT DO NOTHING;
