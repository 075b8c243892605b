from typing import Any

from django.contrib.auth.forms import UserCreationForm

from webapp.accounts.models import User


class SignUpForm(UserCreationForm[User]):
    class Meta:
        model = User
        fields = ["username"]

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        del self.fields["username"].widget.attrs["autofocus"]  # It is not the page's first field.
