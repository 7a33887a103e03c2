# All five workloads. The database's password is generated into the Secret submarine-database-secret.
apiVersion: submarine.apache.org/v1alpha1
kind: Submarine
metadata:
  name: lab
  namespace: submarine
spec:
  version: 0.7.0
  server: { replicas: 2 }
  database: { storageSize: 5Gi }
  minio: { storageSize: 50Gi }
  mlflow: { storageSize: 2Gi }
  tensorboard: { enabled: true, storageSize: 2Gi }
