apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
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
              CREATE TABLE IF NOT EXISTS products (name text PRIMARY KEY, cents integer NOT NULL);
              DO 'BEGIN CREATE ROLE visitor; EXCEPTION WHEN duplicate_object THEN NULL; END';
              GRANT SELECT ON products TO visitor;
