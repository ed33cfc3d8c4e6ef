// Like ../sdks.js, for the SDKs that only `scripts/test --full` installs.
import assert from "node:assert";
import { copies, copyTo, everyone, from, key, mime, named, sender, sink, text } from "../arguments.js";

const aws = {
  endpoint: sink,
  region: "eu-west-1",
  credentials: { accessKeyId: key, secretAccessKey: "made-up" },
};
const ses = async () => new (await import("@aws-sdk/client-ses")).SES(aws);
const ses2 = async () => new (await import("@aws-sdk/client-sesv2")).SESv2(aws);
const data = JSON.stringify({ note: text });

const senders = {
  async ses() {
    const Destination = { ToAddresses: [named], CcAddresses: copies };
    const mail = { Source: from, Destination, Template: "a", TemplateData: data };
    assert((await (await ses()).sendTemplatedEmail(mail)).MessageId);
  },
  async ses_raw() {
    assert((await (await ses()).sendRawEmail({ RawMessage: { Data: mime } })).MessageId);
  },
  async ses2_raw() {
    assert((await (await ses2()).sendEmail({ Content: { Raw: { Data: mime } } })).MessageId);
  },
  async ses2_bulk() {
    const BulkEmailEntries = everyone.map((it) => ({ Destination: { BccAddresses: [it] } }));
    const DefaultContent = { Template: { TemplateName: "a", TemplateData: data } };
    const sent = await (await ses2()).sendBulkEmail({ DefaultContent, BulkEmailEntries });
    assert.equal(sent.BulkEmailEntryResults.length, everyone.length);
  },
  async twilio() {
    const { default: twilio } = await import("twilio");
    const client = twilio(`AC${"0f".repeat(16)}`, key);
    client.api.baseUrl = sink;
    for (const number of everyone) {
      const sms = { to: `whatsapp:${number}`, from: "whatsapp:+12025550100", body: text };
      assert((await client.messages.create(sms)).dateCreated.getTime());
    }
  },
  async slack_api() {
    const { WebClient } = await import("@slack/web-api");
    const client = new WebClient(key, { slackApiUrl: `${sink}/${copyTo ? "guests" : "team"}/api/` });
    assert((await client.chat.postMessage({ channel: "C0GUESTS", text })).ts);
  },
};

await senders[sender]();
