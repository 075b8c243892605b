from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from webapp.accounts import links
from webapp.accounts.models import User


class Command(BaseCommand):
    help = "Print the path of a one-time sign-in link. Add the site's address before it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", nargs="?", help="default: the site's owner")
        parser.add_argument("--create", action="store_true", help="create the account if there is none")

    def handle(self, *args: Any, username: str | None, create: bool, **options: Any) -> None:
        user = User.objects.filter(username=username).first() if username else links.owner()
        if user is None and not create:
            raise CommandError(f"There is no account called {username}. Add --create to make one.")
        self.stdout.write(links.issue(user or User.objects.create_user(username or "")))
