webhooks: [first]
keys: [password]
