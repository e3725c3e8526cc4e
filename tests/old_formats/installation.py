"""Putting what write_1.py or write_2.py saved back into a stack."""

import json
import tarfile
import time
from fnmatch import fnmatch
from pathlib import Path

import httpx
import redis

from lookalike.storage.servers.blobs import in_parallel
from lookalike.storage.servers.store import Store
from tests.api import eventually

PARTS = ("gateway", "extract", "cluster", "train", "search")
_WRITES = {"string": "SET", "hash": "HSET", "set": "SADD", "list": "RPUSH", "zset": "ZADD"}


def stored_files(format):
    with tarfile.open(Path(__file__).with_name(f"format_{format}.tar.xz")) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def put_back(stack, old, *, with_redis=True, copies=1):
    """Leave the servers as the old release left them, and the service stopped.

    Further `copies` of its collections have a number after their names.
    """
    for part in filter(stack.pid, PARTS):
        stack.stop(part)
    blobs, client = Store(stack.settings).blobs, redis.Redis.from_url(stack.settings.redis_url)
    blobs.remove([blob.path for blob in blobs.walk("")])
    client.flushall()
    for files in (old, *(_renamed(old, number) for number in range(1, copies))):
        objects = [(n.removeprefix("bucket/"), files[n]) for n in files if n.startswith("bucket/")]
        in_parallel(lambda each: blobs.put(*each), objects)
        keys = _just_stopped(json.loads(files["redis.json"])) if with_redis else {}
        for key, (kind, reply) in keys.items():
            words = [reply] if kind == "string" else reply[::-1] if kind == "zset" else reply
            client.execute_command(_WRITES[kind], key, *(word.encode("latin-1") for word in words))


def start(stack, parts=PARTS):
    for part in parts:
        stack.start(part)
    eventually(lambda: _is_up(stack))


def swapped(old, swaps):
    """The same files, with some texts replaced in their names and in their JSON."""

    def swap(text):
        for before, after in swaps.items():
            text = text.replace(before, after)
        return text

    return {
        swap(name): swap(content.decode()).encode()
        if name.endswith((".record", ".json"))
        else content
        for name, content in old.items()
    }


def _is_up(stack):
    try:
        return httpx.get(f"{stack.url}/healthz", trust_env=False).is_success
    except httpx.TransportError:
        return False


def _just_stopped(keys):
    """Move the times at which work is due, so that the day of a test does not expire its jobs."""
    jobs = [reply for key, (_, reply) in keys.items() if fnmatch(key, "job:*:state")]
    age = time.time() - max(float(job[job.index("created") + 1]) for job in jobs)
    for key, (_, reply) in keys.items():
        if fnmatch(key, "work:*:due") or fnmatch(key, "lanes:*"):
            reply[1::2] = [str(float(due) + age) for due in reply[1::2]]
    return keys


def _renamed(old, number):
    """The same files, with other names and uids for their collections and other ids for jobs."""
    keys = json.loads(old["redis.json"])
    uids = dict(zip(*[iter(keys["collections"][1])] * 2, strict=True))
    swaps = {each: f"{each[:-2]}{number:02x}" for each in (*uids.values(), *keys["jobs"][1][::2])}
    for name in uids:
        swaps[f'"name":"{name}"'] = f'"name":"{name}-{number}"'
        swaps[f'\\"name\\":\\"{name}\\"'] = f'\\"name\\":\\"{name}-{number}\\"'
        swaps[f'"{name}", '] = f'"{name}-{number}", '
    return swapped(old, swaps)
