// Sends through a provider's own SDK, as sdks.py does.
import assert from "node:assert";
import { bytes, copies, copyTo, everyone, from, key, mime, named, port, sender, sink, text, to } from "./arguments.js";

const subject = "Hello";

async function sendgrid() {
  const { default: mail } = await import("@sendgrid/mail");
  // In this order, since setting the key resets the address.
  mail.setApiKey(key);
  mail.client.setDefaultRequest("baseUrl", sink);
  return mail;
}

async function resend() {
  process.env.RESEND_BASE_URL = sink;
  const { Resend } = await import("resend");
  return new Resend(key);
}

async function postmark() {
  const { ServerClient } = await import("postmark");
  return new ServerClient(key, { useHttps: false, requestHost: `127.0.0.1:${port}` });
}

async function mailgun() {
  const { default: Mailgun } = await import("mailgun.js");
  return new Mailgun(FormData).client({ username: "api", key, url: sink }).messages;
}

const senders = {
  async sendgrid() {
    const personalizations = everyone.map((it) => ({ to: it, dynamicTemplateData: { note: text } }));
    const [response] = await (await sendgrid()).send({ from, templateId: "d-1", personalizations });
    assert.equal(response.statusCode, 202);
  },
  async resend() {
    const attachments = [{ filename: "a.txt", content: bytes }];
    const mail = { from, to: named, cc: copies, subject, text: "Hello.", attachments };
    assert((await (await resend()).emails.send(mail)).data.id);
  },
  async postmark() {
    const Attachments = [{ Name: "a.txt", Content: bytes.toString("base64"), ContentType: "text/plain" }];
    const mail = { From: from, To: [named, ...copies].join(", "), TextBody: "Hello.", Attachments };
    assert((await (await postmark()).sendEmail(mail)).MessageID);
  },
  async postmark_batch() {
    const mails = everyone.map((it) => ({ From: from, To: it, HtmlBody: `<p>${text}</p>` }));
    assert.equal((await (await postmark()).sendEmailBatch(mails)).length, mails.length);
  },
  async mailgun() {
    const attachment = [{ filename: "a.txt", data: bytes }];
    const mail = { from, to: [named, ...copies], subject, text: "Hello.", attachment };
    assert((await (await mailgun()).create("shop.example", mail)).id);
  },
  async mailgun_mime() {
    assert((await (await mailgun()).create("shop.example", { to, message: mime })).id);
  },
  async slack_webhook() {
    const { IncomingWebhook } = await import("@slack/webhook");
    const hook = new IncomingWebhook(`${sink}/services/T0SHOP/${copyTo ? "B0GUESTS" : "B0TEAM"}/${key}`);
    assert.equal((await hook.send({ text })).text, "ok");
  },
};

await senders[sender]();
