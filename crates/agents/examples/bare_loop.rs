//! The floor for `bench/speed.py`: posts each line of a file to an agent, and does nothing else.

use std::error::Error;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, url, tickets] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: bare_loop URL FILE".into());
    };
    // Loading the system's certificates would flatter whatever is compared with this.
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let client = client.build()?;
    for context in std::fs::read_to_string(tickets)?.lines() {
        let request = client.post(url).header("content-type", "application/json");
        let answer = request.body(context.to_owned()).send().await?;
        answer.error_for_status()?.bytes().await?;
    }
    Ok(())
}
