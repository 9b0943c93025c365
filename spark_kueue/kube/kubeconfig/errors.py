"""The one error of this package."""


class CredentialsError(Exception):
    """The cluster or the user cannot be determined. The text names files and fields, and never a credential.

    Raise it `from None`, since the errors of parsers quote what they were given.
    """
