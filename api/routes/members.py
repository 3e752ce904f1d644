"""With whom a dataset is shared."""

import structlog
from fastapi import APIRouter

from api.dependencies import Owner, Service
from api.paging import Page, Paging
from core.specs.base import Id, Record, Spec
from store import members
from store.tables import Role

router = APIRouter(prefix="/datasets", tags=["datasets"])
log = structlog.get_logger()


class Membership(Spec):
    role: Role
    """A reader sees the dataset and what is made from it, and may train on it. A labeller may also label it."""


class MemberView(Record):
    name: str
    role: Role


@router.get("/{id}/members")
def list_members(id: str, service: Service, paging: Paging) -> Page[MemberView]:
    """Those who may use the dataset, besides its owner and the administrator."""
    with service.database.read() as session:
        return paging.by_position([MemberView.model_validate(row) for row in members.listed(session, id)])


@router.put("/{id}/members/{name}")
def put_member(id: str, name: Id, membership: Membership, service: Service, caller: Owner) -> MemberView:
    """Share the dataset with a token's name, or with `everyone`."""
    with service.database.write() as session:
        member = members.share(session, id, name, membership.role)
    log.info("shared", dataset=id, by=caller, member=name, role=member.role)
    return MemberView.model_validate(member)


@router.delete("/{id}/members/{name}", status_code=204)
def delete_member(id: str, name: Id, service: Service, caller: Owner) -> None:
    """Stop sharing. The member loses sight of their own work on it too, and unfinished work is cancelled."""
    with service.database.write() as session:
        members.unshare(session, id, name)
    log.info("unshared", dataset=id, by=caller, member=name)
