"""Joining a course, by its code or by an invitation. Somebody without an account makes one on the way."""

from typing import Any

from django.contrib.auth import login
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from webapp.accounts.forms import SignUpForm
from webapp.accounts.models import User
from webapp.courses import marks
from webapp.courses.forms import JoinForm
from webapp.courses.models import Member, Role, new_invitation
from webapp.http import learner


@never_cache
@transaction.atomic
def by_code(request: HttpRequest) -> HttpResponse:
    form, sign_up = JoinForm(request.POST or None), _sign_up_form(request)
    if form.is_valid() and (sign_up is None or sign_up.is_valid()):
        member = _place_for(learner(request), **form.cleaned_data)
        if member.active and member.user_id in (None, request.user.pk):
            return _take(request, member, sign_up)
        taken = "Somebody has joined with that already." if member.active else "That place has been dropped."
        form.add_error(None, f"{taken} Ask your instructor.")
    return render(request, "courses/join.html", {"form": form, "sign_up": sign_up})


def _place_for(user: User | None, code: Any, given: str, family: str, key: str) -> Member:
    members = Member.objects.select_for_update().filter(course=code)
    if own := user and members.filter(user=user).first():
        return own
    named = Q(student_id__iexact=key) | Q(email__iexact=key) | Q(username__iexact=key)
    if listed := key and members.filter(named, role=Role.STUDENT).first():
        return listed
    kind = "email" if "@" in key else "username" if key.isalpha() else "student_id"
    return Member(course=code, given=given, family=family, **{kind: key})


@never_cache
@transaction.atomic
def by_invitation(request: HttpRequest, token: str) -> HttpResponse:
    member = Member.objects.select_for_update().filter(invitation=token, user=None, active=True).first()
    if member is None:
        reason = "This invitation has been used or withdrawn. Sign in, or ask your instructor for another."
        return render(request, "refused.html", {"reason": reason}, status=404)
    user, sign_up = learner(request), _sign_up_form(request)
    if user and member.course.members.filter(user=user).exists():
        reason = (
            f"You are signed in as {user}, who is in this course already. The invitation is still unused."
        )
        return render(request, "refused.html", {"reason": reason}, status=400)
    if request.method == "POST" and (sign_up is None or sign_up.is_valid()):
        return _take(request, member, sign_up)
    return render(request, "courses/join.html", {"member": member, "sign_up": sign_up})


def _sign_up_form(request: HttpRequest) -> SignUpForm | None:
    return None if request.user.is_authenticated else SignUpForm(request.POST or None)


def _take(request: HttpRequest, member: Member, sign_up: SignUpForm | None) -> HttpResponse:
    if sign_up:
        login(request, sign_up.save(), backend="django.contrib.auth.backends.ModelBackend")
    member.user, member.invitation = learner(request), new_invitation()
    member.save()
    marks.refresh_member(member)
    return redirect("course", member.course_id)
