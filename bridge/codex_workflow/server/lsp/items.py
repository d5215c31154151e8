"""What menus and prompts need to know of a finding or a criterion."""

from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.views import Criterion, Finding


def title_of(item: Finding | Criterion) -> str:
    return one_line(item.title if isinstance(item, Finding) else item.text, 60)
