"""What to tell the user beside a compiler's own messages."""

import re

# As g++, clang and nvcc word it, in the C locale.
MEMBER = r"(?:paddle|phi|common|opframe_paddle)\b[\w:]*"
MISSING = [
    rf"'(?P<name>\w+)' is not a member of '(?P<owner>{MEMBER})'",
    rf"'(?P<name>\w+)' in namespace '(?P<owner>{MEMBER})' does not name",
    rf"'(?P<owner>{MEMBER})::(?P<name>\w+)' has not been declared",
    rf"'(?:const )?(?:class|struct) (?P<owner>{MEMBER})' has no member named '(?P<name>\w+)'",
    rf"no (?:member|type) named '(?P<name>\w+)' in (?:namespace )?'(?P<owner>{MEMBER})'",
    rf'"(?P<owner>{MEMBER})" has no member "(?P<name>\w+)"',
    r"""['"](?P<name>(?:PD|PADDLE)_\w+)['"] (?:was not declared|is undefined)""",
    r"error: '?(?P<name>paddle/[\w/.]+)'?:? (?:No such file|file not found)",
]


def advice(log: str, left_out_cuda: bool) -> str:
    """A last line for a failed build, if there is something to add."""
    found = (match.groupdict() for pattern in MISSING for match in re.finditer(pattern, log))
    names = sorted({"::".join(filter(None, (part.get("owner"), part["name"]))) for part in found})
    if names:
        return (
            f"\nopframe's paddle/extension.h lacks this part of Paddle's API: {', '.join(names)}. "
            "docs/paddle-sources.md lists what it has."
        )
    if left_out_cuda:
        return "\nThe .cu files were left out, as this machine has neither a GPU nor nvcc."
    if "undefined reference" in log:
        return "\nIs a file missing from sources?"
    return ""
