"""Our hooks in Codex's `hooks.json`, which also holds the user's.

Codex records that the user trusts a hook by the hook's position, so moving one would lose that trust. We
therefore add ours after the user's, update them where they are, and leave an empty group where removing ours
would move a later one.
"""

import re
from typing import Any, NamedTuple

from codex_workflow.hosts.install import jsonc
from codex_workflow.hosts.install.formats import ServerEntry, Unsafe

# Matches our command line as it is quoted for either shell, wherever the program was when it was installed.
_OUR_COMMAND = re.compile(r"codex[-_]workflow(?:\.exe)?'? '?hook'? '?codex'? '?([\w-]+)", re.IGNORECASE)


class Place(NamedTuple):
    event: str
    group: int
    hook: int  # within the group


def our_places(text: str) -> dict[Place, str]:
    """Where each of our hooks is, with its name."""
    return {
        Place(event, group_at, hook_at): name
        for event, groups in _events(text).items()
        for group_at, group in enumerate(groups)
        for hook_at, hook in enumerate(_hooks_in(group))
        if (name := _our_name(hook))
    }


def events_that_removal_disturbs(text: str) -> list[str]:
    """Those in which a hook of the user's follows ours in one group. Nothing can hold a place there."""
    events = _events(text)
    disturbed = (
        event
        for event, group, hook in our_places(text)
        if not all(map(_our_name, _hooks_in(events[event][group])[hook:]))
    )
    return [*dict.fromkeys(disturbed)]


def _events(text: str) -> dict[str, list[Any]]:
    events = jsonc.settings_in(text).get("hooks", {})
    if not (isinstance(events, dict) and all(isinstance(groups, list) for groups in events.values())):
        raise Unsafe("its `hooks` are not a list for each event")
    return events


def _hooks_in(group: object) -> list[Any]:
    match group:
        case {"hooks": list(hooks)}:
            return hooks
    return []


def _our_name(hook: object) -> str | None:
    match hook:
        case {"command": str(command)} if found := _OUR_COMMAND.search(command):
            return found[1]
    return None


def _path_to(place: Place) -> tuple[str, ...]:
    return "hooks", place.event, str(place.group), "hooks", str(place.hook)


class CodexHooks:
    """The format whose entry maps each event to our groups of hooks. Each group holds one hook."""

    empty = "{}\n"

    def read(self, text: str) -> ServerEntry | None:
        events = _events(text)
        entry: ServerEntry = {}
        for place in our_places(text):
            group = events[place.event][place.group]
            entry.setdefault(place.event, []).append(group | {"hooks": [group["hooks"][place.hook]]})
        return entry or None

    def put(self, text: str, entry: ServerEntry) -> str:
        """Of a hook that is there, only the command is updated. The user may have changed the rest."""
        for event, groups in entry.items():
            for group in groups:
                [hook] = group["hooks"]
                wanted = event, _our_name(hook)
                places = [place for place, name in our_places(text).items() if (place.event, name) == wanted]
                for place in places:
                    text = jsonc.with_value(text, (*_path_to(place), "command"), hook["command"])
                if not places:
                    text = jsonc.with_item(text, ("hooks", event), group)
        return text

    def remove(self, text: str) -> str:
        # `put` adds an event before the others and a group after them, so this undoes its last step first.
        while places := [*our_places(text)]:
            place = max(each for each in places if each.event == places[0].event)
            groups, path = _events(text)[place.event], _path_to(place)
            if len(groups[place.group]["hooks"]) > 1:
                text = jsonc.without(text, path)
            elif place.group < len(groups) - 1:
                text = jsonc.with_value(text, path[:-1], [])
            else:
                text = jsonc.without(text, path[:-2])
        return text
