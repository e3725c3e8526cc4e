"""Putting what write.py saved back into a stack."""

import json
import tarfile
from pathlib import Path

import redis

from lookalike.storage.servers.blobs import in_parallel
from lookalike.storage.servers.store import Store

PARTS = ("gateway", "extract", "cluster", "train", "search")
_WRITES = {"string": "SET", "hash": "HSET", "set": "SADD", "list": "RPUSH", "zset": "ZADD"}


def stored_files():
    with tarfile.open(Path(__file__).with_name("installation.tar.xz")) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def put_back(stack, old, *, with_redis=True, copies=1):
    """Leave the servers as the first release left them, and the service stopped.

    Further `copies` of its collections have a number after their names.
    """
    for part in PARTS:
        stack.stop(part)
    blobs, client = Store(stack.settings).blobs, redis.Redis.from_url(stack.settings.redis_url)
    blobs.remove([blob.path for blob in blobs.walk("")])
    client.flushall()
    for files in (old, *(_renamed(old, number) for number in range(1, copies))):
        objects = [(n.removeprefix("bucket/"), files[n]) for n in files if n.startswith("bucket/")]
        in_parallel(lambda each: blobs.put(*each), objects)
        for key, (kind, reply) in json.loads(files["redis.json"]).items() if with_redis else ():
            words = [reply] if kind == "string" else reply[::-1] if kind == "zset" else reply
            client.execute_command(_WRITES[kind], key, *(word.encode("latin-1") for word in words))


def _renamed(old, number):
    """The same files, with other names and uids for their collections and other ids for jobs."""
    keys = json.loads(old["redis.json"])
    uids = dict(zip(*[iter(keys["collections"][1])] * 2, strict=True))
    swaps = {each: f"{each[:-2]}{number:02x}" for each in (*uids.values(), *keys["jobs"][1][::2])}
    for name in uids:
        swaps[f'"name":"{name}"'] = f'"name":"{name}-{number}"'
        swaps[f'\\"name\\":\\"{name}\\"'] = f'\\"name\\":\\"{name}-{number}\\"'
        swaps[f'"{name}", '] = f'"{name}-{number}", '

    def swapped(text):
        for before, after in swaps.items():
            text = text.replace(before, after)
        return text

    return {
        swapped(name): swapped(content.decode()).encode()
        if name.endswith((".record", ".json"))
        else content
        for name, content in old.items()
    }
