"""What only the site's owner can do."""

from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.forms import modelform_factory
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from webapp.accounts import links, privacy
from webapp.accounts.models import User

NewAccount = modelform_factory(User, fields=["username", "is_instructor"])


@login_required
def people(request: HttpRequest) -> HttpResponse:
    if not request.user.is_superuser:
        raise PermissionDenied("Only the site's owner manages accounts.")
    do, context = request.POST.get("do"), {}
    form = NewAccount(request.POST if do == "create" else None)
    user = None
    if form.is_valid():
        form.instance.set_unusable_password()
        user, do, form = form.save(), "link", NewAccount()
    elif do and do != "create":
        user = get_object_or_404(User, username=request.POST.get("username", ""), is_superuser=False)
    if user and do == "link":
        context = {"link": request.build_absolute_uri(links.issue(user)), "link_for": user.username}
    elif user and do == "erase":
        context = {"error": privacy.why_not_erasable(user)}
        if not context["error"] and request.POST.get("confirm"):
            privacy.erase(user)
    elif user and do in ("staff", "unstaff"):
        user.is_staff = do == "staff"
        user.save(update_fields=["is_staff"])
    elif user:
        user.is_instructor = do == "appoint"
        user.save(update_fields=["is_instructor"])
    found = User.objects.filter(
        is_superuser=False, username__icontains=request.GET.get("q", "").replace("\0", "")
    )
    page = Paginator(found.order_by("-is_instructor", "username"), 50).get_page(request.GET.get("page"))
    return render(request, "accounts/people.html", {"form": form, "page": page, **context})
