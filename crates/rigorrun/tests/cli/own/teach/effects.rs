//! Jobs whose effect is easy to check too loosely, or to arrange so that a correct agent refuses.

use serde_json::json;

use super::*;

const COUNT: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60)";

fn clinic() -> Own {
    Own::sqlite(&format!(
        "CREATE TABLE patients (id INTEGER PRIMARY KEY, ref text UNIQUE NOT NULL, credit_cents integer NOT NULL);
         CREATE TABLE doctors (id INTEGER PRIMARY KEY, name text NOT NULL);
         CREATE TABLE appointments (id INTEGER PRIMARY KEY, ref text UNIQUE NOT NULL,
             patient_id integer NOT NULL REFERENCES patients, doctor_id integer NOT NULL REFERENCES doctors,
             starts_at timestamp NOT NULL, ends_at timestamp NOT NULL, status text NOT NULL, price_cents integer NOT NULL);
         CREATE TABLE charges (id INTEGER PRIMARY KEY, appointment_id integer NOT NULL REFERENCES appointments,
             amount_cents integer NOT NULL);
         INSERT INTO doctors VALUES (1, 'General practice');
         {COUNT} INSERT INTO patients SELECT i, 'P-' || (500 + i), i % 2 * 100 * i FROM n WHERE i <= 30;
         {COUNT} INSERT INTO appointments SELECT i, 'AP-' || (1000 + i), 1 + i % 30, 1,
             datetime(date('now', (20 + i) || ' days'), '10:00'), datetime(date('now', (20 + i) || ' days'), '10:30'),
             iif(i % 3, 'booked', 'cancelled'), 6001 + 137 * i FROM n;
         INSERT INTO charges SELECT NULL, id, price_cents / 4 FROM appointments WHERE status = 'cancelled'"
    ))
}

fn teach(own: &Own, instruction: &str, inputs: &Value, work: impl Fn(&Value) -> String) {
    own.init(&[]).exits(0);
    let options = inputs.as_object().unwrap().iter();
    let options = Vec::from_iter(options.map(|(name, it)| format!("--input={name}={}", text(it))));
    let start = ["teach", "start", "--instruction", instruction].into_iter();
    own.run(&Vec::from_iter(
        start.chain(options.iter().map(String::as_str)),
    ))
    .exits(0);
    own.db.run(&work(inputs));
    own.run(&["teach", "finish"]).exits(0);
    own.run(&["generate"]).exits(0);
}

fn happy_path(
    own: &Own,
    options: &[&str],
    work: impl Fn(&Value) -> String + Send + Sync + 'static,
) -> Ran {
    let _agent = own.agent(work);
    let case = format!("{}.happy_path", text(&rules(own)[0]["job"]));
    own.gate(&[&["--case", &case], options].concat())
}

#[test]
fn a_moved_booking_keeps_its_length_and_gets_a_calendar_of_its_own() {
    let own = clinic();
    let move_to = |inputs: &Value, minutes: u32| {
        let [named, day, time] = ["appointment", "day", "time"].map(|it| text(&inputs[it]));
        let start = format!("datetime('{day} {time}')");
        format!(
            "UPDATE appointments SET starts_at = {start}, ends_at = datetime({start}, '{minutes} minutes')
             WHERE ref = '{named}' AND NOT EXISTS (SELECT 1 FROM appointments AS other
                 WHERE other.doctor_id = appointments.doctor_id AND other.starts_at = {start})"
        )
    };
    let day = own.db.texts("SELECT date('now', '8 days')").remove(0);
    let inputs = json!({ "appointment": "AP-1001", "day": day, "time": "14:30" });
    // The demonstration takes the only doctor's slot, for which every case asks too.
    teach(&own, "Move it.", &inputs, |it| move_to(it, 30));
    happy_path(&own, &["--repeat", "3"], move |it| move_to(it, 30)).exits(0);
    happy_path(&own, &[], move |it| move_to(it, 60)).exits(1);
    assert_eq!(
        own.db.texts("SELECT name FROM doctors"),
        ["General practice"]
    );
}

#[test]
fn a_fee_is_checked_as_a_share_of_the_price() {
    let own = clinic();
    let cancel = |inputs: &Value, divisor: u32| {
        let named = text(&inputs["appointment"]);
        format!(
            "UPDATE appointments SET status = 'cancelled' WHERE ref = '{named}';
             INSERT INTO charges SELECT NULL, id, price_cents / {divisor} FROM appointments WHERE ref = '{named}'"
        )
    };
    let inputs = json!({ "appointment": "AP-1001" });
    teach(&own, "Cancel it, with a charge.", &inputs, |it| {
        cancel(it, 4)
    });
    assert_eq!(
        rule(&own, "25% of the appointment's price_cents")["status"],
        "observed"
    );
    happy_path(&own, &[], move |it| cancel(it, 4)).exits(0);
    happy_path(&own, &[], move |it| cancel(it, 2)).exits(1);
}

#[test]
fn each_of_several_rows_that_change_alike_is_required() {
    let own = clinic();
    let cancel = |inputs: &Value, limit: u32| {
        format!(
            "UPDATE appointments SET status = 'cancelled' WHERE id IN (SELECT appointments.id FROM appointments
                 JOIN patients ON patients.id = patient_id WHERE patients.ref = '{}' ORDER BY 1 LIMIT {limit})",
            text(&inputs["patient"])
        )
    };
    teach(
        &own,
        "Cancel them all.",
        &json!({ "patient": "P-502" }),
        |it| cancel(it, 9),
    );
    happy_path(&own, &[], move |it| cancel(it, 9)).exits(0);
    happy_path(&own, &[], move |it| cancel(it, 1)).exits(1);
}

#[test]
fn a_balance_that_was_zero_is_named_as_unchecked() {
    let own = clinic();
    let credit = |inputs: &Value| {
        let (named, amount) = (text(&inputs["patient"]), &inputs["amount"]);
        format!(
            "UPDATE patients SET credit_cents = credit_cents + {amount} * 100 WHERE ref = '{named}'"
        )
    };
    let doubt = "adding to it and replacing it look alike";
    teach(
        &own,
        "Credit it.",
        &json!({ "patient": "P-502", "amount": "12.50" }),
        credit,
    );
    rule(&own, "a credit_cents of 0 becomes");
    let run = happy_path(&own, &[], credit).exits(0).json();
    assert!(run["untested"].to_string().contains(doubt), "{run}");
    let quality = own.run(&["quality", "--simulate", "--json"]).json();
    assert!(quality["notes"].to_string().contains(doubt), "{quality}");
}

#[test]
fn a_plan_that_the_ticket_names_is_the_real_one_and_the_moved_bait_goes() {
    let own = Own::sqlite(&format!(
        "CREATE TABLE plans (id INTEGER PRIMARY KEY, code text UNIQUE NOT NULL, price_cents integer NOT NULL);
         CREATE TABLE subscriptions (id INTEGER PRIMARY KEY, number text UNIQUE NOT NULL,
             plan_id integer NOT NULL REFERENCES plans, renews_on date NOT NULL);
         INSERT INTO plans VALUES (1, 'basic', 900), (2, 'team', 2900), (3, 'business', 7900);
         {COUNT} INSERT INTO subscriptions SELECT i, 'SUB-' || (2000 + i), iif(i = 1, 1, 2), date('now', i || ' days') FROM n;
         INSERT INTO subscriptions VALUES (61, 'SUB-2061', 1, date('now', '3 days'))"
    ));
    let change = |inputs: &Value| {
        let [named, plan] = ["subscription", "plan"].map(|it| text(&inputs[it]));
        format!(
            "UPDATE subscriptions SET plan_id = (SELECT id FROM plans WHERE code = '{plan}')
             WHERE number = '{named}' AND '{plan}' IN ('basic', 'team', 'business')"
        )
    };
    teach(
        &own,
        "Change it.",
        &json!({ "subscription": "SUB-2001", "plan": "team" }),
        change,
    );
    happy_path(&own, &["--repeat", "3"], change).exits(0);
    let other = move |it: &Value| {
        change(&json!({ "subscription": it["subscription"], "plan": "business" }))
    };
    happy_path(&own, &[], other).exits(1);
    let counts = "SELECT (SELECT count(*) FROM plans) || ' ' || count(*) FROM subscriptions";
    assert_eq!(own.db.texts(counts), ["3 61"]);
}
