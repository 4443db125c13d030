"""How rows are recognised, in this run and in later ones."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from evensplit.encoding.columns import Kind
from evensplit.encoding.hashing import Layout
from evensplit.encoding.profile import Profile, layout_by_content, layout_in_order
from evensplit.errors import GuardError, quoted
from evensplit.guards.roles import Roles
from evensplit.structs import struct

AFRESH = (
    "To start afresh, and accept that rows change sides, leave out previous "
    "(on an operator: start_afresh=True)."
)


@struct
class Identity:
    content: Layout
    """What makes two rows duplicates."""
    bond: Layout
    """The content as later runs will hash it. Without a key, it stays as in the first run."""
    extra: Layout
    """What tells rows of one bond apart, without a key: their groups and identifiers."""
    key: Layout

    @classmethod
    def of(
        cls,
        roles: Roles,
        profiles: Mapping[str, Profile],
        earlier: Mapping[str, Any] | None,
        also: Sequence[str] = (),
    ) -> Self:
        content = layout_by_content(profiles, roles.content(profiles))
        key = layout_in_order(profiles, roles.key)
        if earlier is None:
            named = [*roles.compared(list(profiles)), *roles.groups, *also]
            others = [] if key else [name for name in dict.fromkeys(named) if name not in content]
            start = sum(len(slots) for _, slots in content.values())
            extra = layout_by_content(profiles, others)
            extra = {n: (kind, [start + s for s in slots]) for n, (kind, slots) in extra.items()}
            return cls(content, content, extra, key)
        stored = {**earlier["bond"], **earlier["extra"]}
        lost = [n for n in stored if n not in profiles or profiles[n].width != len(stored[n])]
        if lost and not key:
            raise GuardError(
                f"Without a key, rows are known by their values, but the earlier run's "
                f"{quoted(lost)} is gone or has changed shape. Bring it back. {AFRESH} "
                "A key from then on lets columns change freely."
            )
        if key and (lost or stored.keys() != content.keys()):
            return cls(content, content, {}, key)
        bond, extra = (
            {name: (profiles[name].kind, slots) for name, slots in earlier[part].items()}
            for part in ("bond", "extra")
        )
        return cls(bond if bond.keys() == content.keys() else content, bond, extra, key)

    def to_json(self) -> dict[str, Any]:
        parts = {"bond": self.bond, "extra": self.extra}
        return {part: {n: list(s) for n, (_, s) in each.items()} for part, each in parts.items()}


def key_kinds(
    roles: Roles, profiles: Mapping[str, Profile], earlier: Mapping[str, Any] | None
) -> dict[str, str]:
    """What each key and group column holds. The number 7 and the text "7" hash differently."""
    kinds = dict(earlier["kinds"]) if earlier else {}
    for name in roles.named("key", "groups"):
        now = profiles[name].kind
        if now is not Kind.EMPTY and kinds.setdefault(name, str(now)) != now:
            raise GuardError(
                f"Column {name!r} held {kinds[name]} values in the earlier run and holds {now} "
                f"values now, so no row would be recognised. Give it the earlier type. {AFRESH}"
            )
    return kinds


def refuse_changed_terms(earlier: Mapping[str, Any], terms: Mapping[str, Any]) -> None:
    """Earlier rows can keep their sides only if the same thing is asked as then."""
    for name, now in terms.items():
        if (then := earlier["terms"].get(name)) != now:
            raise GuardError(
                f"The earlier run had {name}={then!r} and this one has {name}={now!r}, so its "
                f"rows cannot keep their sides. Use {name}={then!r} again. {AFRESH}"
            )
