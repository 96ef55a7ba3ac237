"""HTTP only: routes, streaming and safety."""
