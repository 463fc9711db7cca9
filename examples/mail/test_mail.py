from email.message import EmailMessage
from pathlib import Path

from nifiapi_shim import Runner

HERE = Path(__file__).parent


def split(content):
    runner = Runner("MapUDF", {"Script File": HERE / "mail.py"})
    runner.enqueue(content)
    return runner.run()


def test_a_sender_can_not_choose_a_folder():
    mail = EmailMessage()
    mail["From"] = "someone@example.com"
    for name in ("../../a.txt", r"C:\Users\b.txt", ".."):
        mail.add_attachment("text", filename=name)
    names = [each.attributes["filename"] for each in split(mail.as_bytes())["success"]]
    assert names == ["a.txt", "b.txt", "part-3.txt"]


def test_what_is_no_e_mail_fails():
    (failed,) = split("Dear all,")["failure"]
    assert "no From header" in failed.attributes["udf.error.message"]
