namespace: catalogue
resources: [catalogue.yaml]
