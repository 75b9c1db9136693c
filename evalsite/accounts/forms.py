"""The forms for signing in, signing up, editing an account and inviting."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, UserCreationForm
from django.contrib.auth.password_validation import password_validators_help_texts
from django.utils.translation import gettext_lazy as _

from evalsite.accounts import throttle
from evalsite.core.forms.edit_forms import EditModelForm
from evalsite.core.forms.pydantic_forms import PydanticForm
from evalsite.core.translation import LANGUAGES
from evalsite.workspaces.actions import ROLES
from evalsite.workspaces.models import User


class SignInForm(AuthenticationForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        longest = User._meta.get_field("email").max_length
        self.fields["username"].label = _("Username or e-mail address")
        self.fields["username"].widget.attrs["maxlength"] = longest

    def clean_username(self) -> str:
        """The username that was meant, so that the throttle counts every way to name an account as one."""
        typed: str = self.cleaned_data["username"]
        if User.objects.filter(username=typed).exists():
            return typed
        # Compared here, since SQLite ignores case only in ASCII.
        users = list(User.objects.filter(is_active=True).values_list("username", "email"))
        by_name = [name for name, _email in users if name.casefold() == typed.casefold()]
        meant = by_name or [name for name, email in users if email.casefold() == typed.casefold()]
        return meant[0] if len(meant) == 1 else typed

    def clean(self) -> dict[str, Any]:
        """Checks the password, unless this username or network address has failed too often."""
        if self.errors:
            return self.cleaned_data
        assert self.request is not None
        attempts = throttle.SIGN_IN.record(self.request, self.cleaned_data["username"])
        if attempts is None:
            raise forms.ValidationError(_("Too many failed sign-ins. Try again in a few minutes."))
        super().clean()
        throttle.forget(attempts)
        return self.cleaned_data


class ChangePasswordForm(PasswordChangeForm):
    keep_tokens = forms.BooleanField(
        label=_("Keep my API tokens"),
        required=False,
        help_text=_("Otherwise they are revoked. Do not keep them if someone else may have known your password."),
    )

    def __init__(self, user: User, data: Any) -> None:
        super().__init__(user, data)
        if not user.tokens.exists():
            del self.fields["keep_tokens"]


class ProfileForm(forms.ModelForm):
    """Name and e-mail address. Addresses need not be unique: they are unverified, so one could block its owner."""

    class Meta:
        model = User
        fields = ["first_name", "last_name", "email"]
        labels = {"first_name": _("Given name"), "last_name": _("Family name"), "email": _("E-mail address")}
        help_texts = {"email": _("For resetting your password.")}


class OwnAccountForm(ProfileForm, EditModelForm):
    """The Account page. Changing the e-mail address needs the password, since the address can reset it."""

    linked_fields = {"current_password": ("email",)}

    current_password = forms.CharField(
        label=_("Password"),
        required=False,
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
        help_text=_("Needed only to change the e-mail address."),
    )
    language = forms.ChoiceField(
        label=_("Language"), required=False, choices={"": _("Same as the browser"), **LANGUAGES}
    )

    class Meta(ProfileForm.Meta):
        fields = ["language", *ProfileForm.Meta.fields]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.has_usable_password():
            del self.fields["current_password"]

    def clean_current_password(self) -> None:
        if "email" in self.changed_data and not self.instance.check_password(self.cleaned_data["current_password"]):
            raise forms.ValidationError(_("Enter your password to change the e-mail address."))


class NewAccountForm(ProfileForm, UserCreationForm):
    class Meta(ProfileForm.Meta):
        fields = [*ProfileForm.Meta.fields, "username"]
        help_texts = ProfileForm.Meta.help_texts | {"username": _("You sign in with this. It has no spaces.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        del self.fields["username"].widget.attrs["autofocus"]
        self.fields["password1"].help_text = " ".join(password_validators_help_texts())
        self.fields["password2"].help_text = ""


class InvitationForm(PydanticForm):
    email = forms.EmailField(label=_("E-mail address"), required=False, max_length=254)
    is_admin = forms.TypedChoiceField(label=_("Role"), choices=ROLES.items(), coerce="True".__eq__)

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        with_mail = _("We send them the link. Leave this empty to pass it on yourself.")
        without = _("Optional. This server sends no e-mail, so you pass the link on yourself.")
        self.fields["email"].help_text = with_mail if settings.SENDS_EMAIL else without
