"""A server that refuses some requests."""

NO_VISION = "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj"


def refusing(server, part, code=400, message="Jinja Exception: roles must alternate"):
    """Refuse each request that has this text, or of which this function is true. Return the list of those refused."""
    refusals = []

    def intercept(handler, seen):
        is_refused = part(seen) if callable(part) else part.encode() in seen.raw
        if is_refused:
            refusals.append(seen)
        return is_refused and handler.send_json(code, {"error": {"message": message}})

    server.intercept = intercept
    return refusals
