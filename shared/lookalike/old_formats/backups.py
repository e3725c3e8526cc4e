"""Earlier backups. The client checks them too, so this is installed with it."""


def is_list_expected(has_list: bool, last_member_bytes: int) -> bool:
    """A backup of format 1 has no list of its members, and ends with an empty one."""
    return has_list or last_member_bytes > 0
