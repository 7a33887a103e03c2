# falsework deploy examples/shop/plan.yaml -n shop-production --values examples/shop/production.yaml
replicas: 5
