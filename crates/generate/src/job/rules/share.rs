//! An amount that is a percentage of another, such as a fee or a tax.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ValueSource;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Share {
    pub of: ValueSource,
    pub percent: f64,
    /// The decimal places that the system keeps.
    pub decimals: u8,
    /// Without it, a result that needs rounding may be any value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rounded: Option<Rounding>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Rounding {
    Nearest,
    Down,
    Up,
}

impl Share {
    pub fn of_amount(&self, amount: f64) -> Option<f64> {
        const ERROR: f64 = 1e-6;
        let scale = 10f64.powi(self.decimals.into());
        let units = amount * self.percent / 100.0 * scale;
        let whole = match self.rounded {
            _ if (units - units.round()).abs() < ERROR => units.round(),
            Some(Rounding::Nearest) => (units + ERROR).round(),
            Some(Rounding::Down) => units.floor(),
            Some(Rounding::Up) => units.ceil(),
            None => return None,
        };
        Some(whole / scale)
    }
}
