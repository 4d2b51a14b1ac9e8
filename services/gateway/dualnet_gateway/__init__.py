"""The HTTP gateway: it decodes, validates, stores and answers, and holds no state."""
