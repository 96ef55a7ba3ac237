"""Which conversation is this?"""
