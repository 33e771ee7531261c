rules:
