# A resource for web-app.mjs. Create its ConfigMap first: kubectl create configmap shop-settings
apiVersion: example.com/v1
kind: WebApp
metadata:
  name: shop
spec:
  image: registry.example.com/shop:1.0
  settings: shop-settings
