"""Long sessions with images: files for a real agent to read, and a stand-in that can see."""

import random
import struct
import zlib

from .agent import with_an_image
from .stand_in import StandIn

TOKENS_OF_AN_IMAGE = 1000


def png(seed, side=590):
    """Noise cannot be compressed, so this has about 1 MB."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    chance = random.Random(seed)
    rows = b"".join(b"\0" + chance.randbytes(side * 3) for _ in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows, 0)) + chunk(b"IEND", b"")


def images_in(chat):
    contents = [message["content"] for message in chat["messages"] if isinstance(message.get("content"), list)]
    return [part["image_url"]["url"] for content in contents for part in content if "image_url" in part]


class Sighted(StandIn):
    """Each image of a chat completion takes its share of the window."""

    def turns(self, chat):
        *turns, opening = super().turns(chat)
        return [*turns, " img" * TOKENS_OF_AN_IMAGE * len(images_in(chat)), opening]

    def render(self, chat):
        return "".join(super().turns(chat))


def add_an_image(agent, source, data="IMAGE"):
    if source == "pasted":
        return agent.add_user(with_an_image("What is this?", data))
    return agent.add_calls(("read", {"path": f"{data}.png"}, with_an_image("An image.", f"{data}+")))
