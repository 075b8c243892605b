from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from webapp.accounts import links
from webapp.http import learner


@require_GET
@never_cache
def use_link(request: HttpRequest, token: str) -> HttpResponse:
    if user := links.redeem(token):
        login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    elif not request.user.is_authenticated:
        return render(request, "accounts/link_used.html", status=403)
    return redirect("home")


@login_required
def account(request: HttpRequest) -> HttpResponse:
    user = learner(request)
    assert user
    form_class = PasswordChangeForm if user.has_usable_password() else SetPasswordForm
    form = form_class(user, request.POST or None)
    if saved := form.is_valid():
        update_session_auth_hash(request, form.save())
    return render(request, "accounts/account.html", {"form": form, "saved": saved})
