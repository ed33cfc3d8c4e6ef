// The command line of sdks.js and large/sdks.js, which is that of sdks.py.
export const [sender, port, key, to, copyTo, text] = process.argv.slice(2);
export const sink = `http://127.0.0.1:${port}`;
export const from = "bot@shop.example";
export const named = `"Doe, Ann" <${to}>`;
export const copies = copyTo ? [copyTo] : [];
export const everyone = [to, ...copies];
export const bytes = Buffer.from(text);
export const mime = Buffer.from(
  `From: ${from}\r\nTo: ${named}\r\n${copyTo ? `Cc: ${copyTo}\r\n` : ""}` +
    `Content-Transfer-Encoding: base64\r\n\r\n${bytes.toString("base64")}\r\n`,
);
