from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from webapp.accounts import links, privacy
from webapp.courses import enrolling, marks
from webapp.courses.forms import MemberForm
from webapp.courses.models import Member, Role, Upload, new_invitation
from webapp.courses.views import access
from webapp.courses.views.access import at_least, page
from webapp.http import csv_download
from webapp.rosters import columns, people, tables


@at_least(Role.ASSISTANT)
def index(request: HttpRequest, me: Member) -> HttpResponse:
    return page(request, me, "people", members=me.course.members.select_related("user"))


@at_least(Role.INSTRUCTOR)
def invitations(request: HttpRequest, me: Member) -> HttpResponse:
    rows = [
        [each.family, each.given, each.email, each.username, each.student_id, _invitation(request, each)]
        for each in me.course.members.filter(user=None, active=True)
    ]
    return csv_download(
        [["Last name", "First name", "Email", "Username", "Student ID", "Link"], *rows], "invitations"
    )


def _invitation(request: HttpRequest, member: Member) -> str:
    return request.build_absolute_uri(reverse("invitation", args=[member.invitation]))


def _is_only_ours(me: Member, member: Member) -> bool:
    """A sign-in link opens the whole account, so an instructor gets none for one in another's course."""
    if member.user is None or member.user.may_teach:
        return False
    taught = Member.objects.filter(user=me.user, role=Role.INSTRUCTOR, active=True).values("course")
    return not member.user.memberships.exclude(course__in=taught).exists()


@at_least(Role.INSTRUCTOR)
def edit(request: HttpRequest, me: Member, member_id: int | None = None) -> HttpResponse:
    member = get_object_or_404(me.course.members, pk=member_id) if member_id else Member(course=me.course)
    do, ours, link = (
        request.POST.get("do") if member.pk or "role" in request.POST else "",
        _is_only_ours(me, member),
        "",
    )
    form = MemberForm(request.POST if do == "save" else None, instance=member)
    if form.is_valid():
        marks.refresh_member(form.save())
        return redirect("member", me.course_id, member.pk)
    if do == "link" and ours and member.user:
        link = request.build_absolute_uri(links.issue(member.user))
    elif do == "detach" and member.role != Role.INSTRUCTOR and member.pk:
        member.user, member.invitation = None, new_invitation()
        member.save()
        marks.refresh_member(member)
        return redirect("member", me.course_id, member.pk)
    elif do == "erase" and request.POST.get("confirm") and member.role != Role.INSTRUCTOR and member.pk:
        user = member.user
        member.delete()
        Upload.objects.filter(member__course=me.course).delete()  # These name them too.
        if user and ours and not user.memberships.exists() and not privacy.why_not_erasable(user):
            privacy.erase(user)
        return redirect("people", me.course_id)
    return page(
        request,
        me,
        "member",
        form=form,
        member=member,
        ours=ours,
        link=link,
        invitation=_invitation(request, member),
    )


@at_least(Role.INSTRUCTOR)
def export(request: HttpRequest, me: Member, member_id: int) -> HttpResponse:
    member = get_object_or_404(me.course.members, pk=member_id)
    slugs = list(me.course.assignments.values_list("slug", flat=True))
    data: dict[str, Any] = privacy.export(member.user, slugs) if member.user else {"format": privacy.FORMAT}
    data["roster"] = {name: getattr(member, name) for name in enrolling.FIELDS}
    data["marks"] = [
        {
            "assignment": mark.assignment.title,
            "score": marks.score_of(mark.assignment, mark),
            "note": mark.note,
        }
        for mark in member.marks.select_related("assignment")
    ]
    return JsonResponse(
        data, headers={"Content-Disposition": f'attachment; filename="student-{member.pk}.json"'}
    )


@at_least(Role.INSTRUCTOR)
def import_roster(request: HttpRequest, me: Member) -> HttpResponse:
    if request.method != "POST":
        return page(request, me, "roster")
    encoding = request.POST.get("encoding", "").strip()[:30] or None
    chosen = {name: request.POST[name] for name in columns.HEADINGS if request.POST.get(name)}
    context: dict[str, Any] = {"encoding": encoding or ""}
    try:
        upload = access.upload_of(request, me)
        rows = tables.read(bytes(upload.raw), columns.score, encoding).rows
        header = rows[columns.header_row(rows, chosen)]
        access.keep(upload)
        fields = [(name, label, chosen.get(name)) for name, label in columns.LABELS.items()]
        context |= {"upload": upload, "headings": [each for each in header if each.strip()], "fields": fields}
        roster = people.read(bytes(upload.raw), encoding, chosen)
    except ValueError as error:
        return page(request, me, "roster", error=error, **context)
    plan = enrolling.plan(me.course, roster.people)
    if request.POST.get("do") == "apply":
        plan.apply(request.POST.getlist("drops"))
        Upload.objects.filter(member=me).delete()
        return redirect("people", me.course_id)
    return page(request, me, "roster", roster=roster, plan=plan, **context)
