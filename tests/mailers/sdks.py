"""Sends through a provider's own SDK: sdks.py SENDER PORT KEY TO COPY_TO TEXT.

TEXT goes in the least visible place that the sender has. COPY_TO may be empty. The script fails
unless the SDK takes the sink's answer for a success.
"""

import base64
import json
import sys
from email.message import EmailMessage
from typing import Any

sender, port, key, to, copy_to, text = sys.argv[1:]
SINK = f"http://127.0.0.1:{port}"
FROM = "bot@shop.example"
named = f'"Doe, Ann" <{to}>'
copies = [copy_to] if copy_to else []
encoded = base64.b64encode(text.encode()).decode()


def mime() -> bytes:
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = FROM, named, "Hello"
    if copy_to:
        mail["Bcc"] = copy_to
    mail.set_content("Hello.")
    mail.add_attachment(text.encode(), "application", "octet-stream", filename="a.txt")
    return mail.as_bytes()


def sendgrid() -> None:
    from sendgrid import SendGridAPIClient
    from sendgrid.helpers.mail import Attachment, Mail

    mail = Mail(FROM, (to, "Doe, Ann"), "Hello", html_content="<p>Hello.</p>")
    mail.attachment = Attachment(encoded, "a.txt")
    for address in copies:
        mail.add_bcc(address)
    response = SendGridAPIClient(key, host=SINK).send(mail)
    assert response.status_code == 202 and response.headers["X-Message-Id"]


def resend_client() -> Any:
    import resend

    resend.api_key, resend.api_url = key, SINK
    return resend


def resend() -> None:
    attachments = [{"filename": "a.txt", "content": list(text.encode())}]
    mail = {"from": FROM, "to": named, "bcc": copies, "subject": "Hello", "text": "Hello."}
    assert resend_client().Emails.send({**mail, "attachments": attachments})["id"]


def resend_batch() -> None:
    mails = [{"from": FROM, "to": [it], "subject": "Hi", "text": text} for it in [to, *copies]]
    assert len(resend_client().Batch.send(mails)["data"]) == len(mails)


def mailgun() -> None:
    from mailgun.client import Client

    response = Client(auth=("api", key), api_url=SINK).messages.create(
        domain="shop.example",
        data={"from": FROM, "to": named, "bcc": copies, "subject": "Hello", "text": "Hello."},
        files=[("attachment", ("a.txt", text.encode()))],
    )
    assert response.status_code == 200 and response.json()["id"]


def slack_webhook() -> None:
    from slack_sdk.webhook import WebhookClient

    channel = "B0GUESTS" if copy_to else "B0TEAM"
    response = WebhookClient(f"{SINK}/services/T0SHOP/{channel}/{key}").send(text=text)
    assert (response.status_code, response.body) == (200, "ok")


def slack_api() -> None:
    from slack_sdk import WebClient

    client = WebClient(key, base_url=f"{SINK}/{'guests' if copy_to else 'team'}/api/")
    assert client.auth_test()["ok"]
    assert client.chat_postMessage(channel="C0GUESTS", text=text)["ts"]


def postmark_client() -> Any:
    from postmark.sync import ServerClient

    return ServerClient(key, base_url=SINK).outbound


def postmark() -> None:
    attachments = [{"Name": "a.txt", "Content": encoded, "ContentType": "text/plain"}]
    mail = {"From": FROM, "To": named, "Bcc": copy_to or None, "TextBody": "Hello."}
    assert postmark_client().send({**mail, "Attachments": attachments}).success


def postmark_templates() -> None:
    mail = {"From": FROM, "TemplateId": 1, "TemplateModel": {"note": text}}
    mails = [{**mail, "To": it} for it in [to, *copies]]
    assert len(postmark_client().send_batch_with_template(mails)) == len(mails)


def postmark_bulk() -> None:
    mails = [{"To": it} for it in [to, *copies]]
    assert postmark_client().send_bulk({"From": FROM, "TextBody": text, "Messages": mails}).id


def aws(service: str) -> Any:
    import boto3

    return boto3.client(
        service,
        endpoint_url=SINK,
        region_name="eu-west-1",
        aws_access_key_id=key,
        aws_secret_access_key="made-up",
    )


def ses() -> None:
    client = aws("ses")
    assert client.get_send_quota()["MaxSendRate"] > 0
    assert client.send_email(
        Source=FROM,
        Destination={"ToAddresses": [named], "BccAddresses": copies},
        Message={"Subject": {"Data": "Hello"}, "Body": {"Text": {"Data": text}}},
    )["MessageId"]


def ses_raw() -> None:
    assert aws("ses").send_raw_email(RawMessage={"Data": mime()})["MessageId"]


def ses_bulk() -> None:
    data = json.dumps({"note": text})
    entries = [
        {"Destination": {"ToAddresses": [it]}, "ReplacementTemplateData": data}
        for it in [to, *copies]
    ]
    sent = aws("ses").send_bulk_templated_email(
        Source=FROM, Template="a", DefaultTemplateData="{}", Destinations=entries
    )
    assert len(sent["Status"]) == len(entries)


def ses2() -> None:
    content = {
        "Subject": {"Data": "Hello"},
        "Body": {"Text": {"Data": "Hello."}},
        "Attachments": [{"FileName": "a.txt", "RawContent": text.encode()}],
    }
    assert aws("sesv2").send_email(
        FromEmailAddress=FROM,
        Destination={"ToAddresses": [named], "CcAddresses": copies},
        Content={"Simple": content},
    )["MessageId"]


def ses2_raw() -> None:
    assert aws("sesv2").send_email(Content={"Raw": {"Data": mime()}})["MessageId"]


def twilio() -> None:
    from twilio.rest import Client

    client = Client("AC" + "0f" * 16, key)
    client.api.base_url = SINK
    for number in [to, *copies]:
        message = client.messages.create(to=number, from_="+12025550100", body=text)
        assert message.sid and message.date_created


globals()[sender]()
