"""Work for which no request is waiting."""
