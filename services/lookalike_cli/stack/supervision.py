"""Configures supervisor for a plan, and asks it about the parts."""

import configparser
import io
import shlex
import xmlrpc.client
from dataclasses import dataclass
from typing import Any

from lookalike.api.errors import LookalikeError
from lookalike_cli.stack import processes
from lookalike_cli.stack.plan import HOST, SERVERS, Plan, python_command

STOP_SECONDS = 20
"""How long a part may take to finish its work. Unfinished work is run again after a restart."""


@dataclass(frozen=True)
class Program:
    name: str
    state: str
    pid: int | None
    seconds_up: int


def supervisor_config(plan: Plan) -> str:
    sections: dict[str, dict[str, str]] = {
        "supervisord": {
            "nodaemon": "true",
            "silent": "true",
            "logfile": "logs/supervisor.log",
            "logfile_maxbytes": "5MB",
            "logfile_backups": "1",
            "pidfile": "run/supervisor.pid",
            "childlogdir": "logs",
            "umask": "077",
        },
        # Not a Unix socket, whose path may hold only about a hundred bytes.
        "inet_http_server": {
            "port": f"{HOST}:{plan.ports['supervisor']}",
            "username": "lookalike",
            "password": plan.secrets.supervisor,
        },
        "rpcinterface:supervisor": {
            "supervisor.rpcinterface_factory": "supervisor.rpcinterface:make_main_rpcinterface"
        },
    }
    # Groups stop from the highest priority down, so the servers outlast those who write to them.
    for priority, group in enumerate(("servers", "services")):
        if members := [part for part in plan.commands if group_of(part) == group]:
            sections[f"group:{group}"] = {"programs": ",".join(members), "priority": str(priority)}
    for part in plan.commands:
        sections[f"program:{part}"] = {
            "command": shlex.join(python_command(processes.__name__)).replace("%", "%%"),
            "environment": f"{processes.PART_MARK}={part}",
            # With no start to fail, supervisor never backs off and never gives up.
            "startsecs": "0",
            "autorestart": "true",
            # TERM goes to the parent alone, which lets its children finish. KILL goes to all.
            "stopwaitsecs": str(STOP_SECONDS),
            "killasgroup": "true",
            "redirect_stderr": "true",
            "stdout_logfile": f"logs/{part}.log",
            "stdout_logfile_maxbytes": "20MB",
            "stdout_logfile_backups": "2",
        }
    config, text = configparser.ConfigParser(interpolation=None), io.StringIO()
    config.read_dict(sections)
    config.write(text)
    return text.getvalue()


def programs(plan: Plan) -> list[Program]:
    """The state of each part of a running stack, the servers first."""
    found = [
        Program(
            name=info["name"],
            state=info["statename"].lower(),
            pid=info["pid"] or None,
            seconds_up=info["now"] - info["start"] if info["pid"] else 0,
        )
        for info in call_supervisor(plan, "getAllProcessInfo")
    ]
    return sorted(found, key=lambda part: group_of(part.name))


def call_supervisor(plan: Plan, method: str, *arguments: str | bool) -> Any:
    url = f"http://lookalike:{plan.secrets.supervisor}@{HOST}:{plan.ports['supervisor']}/RPC2"
    try:
        with xmlrpc.client.ServerProxy(url) as proxy:
            return getattr(proxy.supervisor, method)(*arguments)
    except xmlrpc.client.Fault as fault:
        raise LookalikeError("unavailable", f"Supervisor says {fault.faultString}.") from None
    except (OSError, xmlrpc.client.ProtocolError):
        # The cause is left out: a protocol error quotes the URL, and so the password.
        raise LookalikeError("unavailable", "The supervisor does not answer.") from None


def group_of(part: str) -> str:
    return "servers" if part in SERVERS else "services"
