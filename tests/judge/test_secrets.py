import pytest

from pointsman.judge.secrets import redact

SECRET = "Zq7" * 12


@pytest.mark.parametrize(
    "form",
    [
        "sk-ant-api03-{}",
        "ghp_{}",
        "AIza{}",
        "eyJhbGci.{}.c2ln",
        "Authorization: Bearer {}",
        "postgres://app:{}@db/main",
        "export DB_PASSWORD={}",
        "AWS_SECRET_ACCESS_KEY = {}",
        '{{"apiKey": "two words {}"}}',
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "\n{0}{0}\n",
    ],
)
def test_a_secret_goes_and_the_words_around_it_stay(form):
    redacted = redact(f"Use {form.format(SECRET)} to log in")
    assert "Zq7" not in redacted
    assert (redacted[:4], redacted[-9:]) == ("Use ", "to log in")


def test_ordinary_talk_of_secrets_is_left_alone():
    text = "Rotate the password, then fix the token parser in task-scheduler-internals at https://example.test:8080/a"
    assert redact(text) == text
