"""The loopback proxy. Start at `exchange.py`, where one request reads as one function."""
