"""Saving all that a stack has stored. The writers run this with an old release's code."""

import io
import json
import tarfile
from pathlib import Path

import redis

_READS = {
    "string": ["GET"],
    "hash": ["HGETALL"],
    "set": ["SMEMBERS"],
    "list": ["LRANGE", 0, -1],
    "zset": ["ZRANGE", 0, -1, "WITHSCORES"],
}


def server_files(blobs, redis_url):
    objects = {f"bucket/{blob.path}": blobs.get(blob.path) for blob in blobs.walk("")}
    return objects | {"redis.json": json.dumps(_redis_contents(redis_url)).encode()}


def save(format, files):
    with tarfile.open(Path(__file__).with_name(f"format_{format}.tar.xz"), "w:xz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def _redis_contents(url):
    """Each key's type and flat reply, with bytes spelled as Latin-1."""
    client = redis.Redis.from_url(url, protocol=2, encoding="latin-1", decode_responses=True)
    client.response_callbacks.clear()
    contents = {}
    for key in client.keys("*"):
        kind = client.type(key)
        contents[key] = kind, client.execute_command(_READS[kind][0], key, *_READS[kind][1:])
    return contents
