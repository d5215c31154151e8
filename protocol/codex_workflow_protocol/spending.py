"""`usage/report`: the tokens that plans and reviews have used."""

from codex_workflow_protocol.base import Model
from codex_workflow_protocol.params import Params


class SpendingParams(Params):
    pass


class Spending(Model):
    pass
