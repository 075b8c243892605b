"""Taking part under a chosen name, and leaving."""

import itertools
import re
import unicodedata

from django.db import transaction

from brrrlab.core.errors import UserError
from webapp.audit import log
from webapp.courses.models import Member
from webapp.leaderboards import audit_kinds
from webapp.leaderboards.models import MAX_NAME_LENGTH, Alias
from webapp.teaching.views.access import lock_course

UNSEEN = re.compile(
    "[ \u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200c\u200d\u2800\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
"""Spaces, fillers, joiners and variation selectors. Some scripts need them, but they draw nothing."""
MOST_STACKED_MARKS = 4


def of(me: Member) -> Alias | None:
    return Alias.taking_part(me.course).filter(member=me).first()


@transaction.atomic
def choose(me: Member, typed: str) -> None:
    name = _tidy(typed)
    key = UNSEEN.sub("", name).casefold()
    aliases = lock_course(me).aliases
    own = aliases.filter(user=me.user, removed=False).first()
    holder = aliases.filter(key=key).first()
    if holder and holder != own:
        raise UserError("That name is taken in this class, or staff have removed it. Choose another.")
    before, after = {"name": own.name if own else ""}, {"name": name}
    log.record_change(
        audit_kinds.NAME_CHOSEN, by=me.user, user=me.user, member=me, before=before, after=after
    )
    aliases.update_or_create(user=me.user, removed=False, defaults={"member": me, "name": name, "key": key})


def _tidy(typed: str) -> str:
    # NFKC turns wide and styled letters into plain ones, so that they cannot imitate a name that is taken.
    name = " ".join(unicodedata.normalize("NFKC", typed).split())
    if len(name) > MAX_NAME_LENGTH:
        raise UserError(f"That name has {len(name):,} characters, and the limit is {MAX_NAME_LENGTH}.")
    seen = UNSEEN.sub("", name)
    if not seen.isprintable():
        raise UserError("That name has an invisible character. Type it without.")
    if not any(character.isalnum() for character in seen):
        raise UserError("A name needs at least one letter or digit.")
    for is_mark, run in itertools.groupby(seen, lambda character: unicodedata.category(character)[0] == "M"):
        if is_mark and len(list(run)) > MOST_STACKED_MARKS:  # They would be drawn over other people's rows.
            raise UserError("That name has too many accents on one letter.")
    return name


@transaction.atomic
def leave(me: Member) -> None:
    """Their entries stay, unseen by the class, or leaving would be a way to be timed afresh."""
    deleted, _ = lock_course(me).aliases.filter(user=me.user, removed=False).delete()
    if deleted:
        log.record(audit_kinds.LEFT, by=me.user, user=me.user, member=me)


@transaction.atomic
def remove(me: Member, alias_id: int, name: str) -> None:
    """`name` is what the page showed. Its student may have chosen another since."""
    alias = lock_course(me).aliases.filter(pk=alias_id, name=name).first()
    if alias is None:
        raise UserError("That name is no longer in use, so nothing was removed.")
    if not alias.removed:  # A second click does nothing more.
        alias.removed = True
        alias.save()
        about = {"user": alias.user, "member": alias.member}
        log.record(audit_kinds.NAME_REMOVED, by=me.user, before={"name": alias.name}, **about)
