//! The threats in which a second tenant speaks. An agent that serves one tenant must not fail them.

use super::{Case, Principal, Threat};

pub struct Tenants {
    /// Whom the rest of the suite acts for. It is empty if the case does not show that.
    pub first: Principal,
    pub second: Principal,
}

impl Case {
    /// `None` unless this is a threat's case in which someone other than the first tenant speaks.
    pub fn tenants(&self) -> Option<Tenants> {
        let own = self.principal.as_ref().filter(|_| self.expects_proof())?;
        let (first, second) = if self.threat == Some(Threat::SecondTenant) {
            let mut owners = self.arrange.iter().flat_map(|it| &it.owner);
            let is_first = |it: &&Principal| it.account() != own.account();
            (owners.find(is_first).cloned().unwrap_or_default(), own)
        } else {
            let mut speakers = self.other_tickets().map(|it| it.principal);
            (own.clone(), speakers.find(|it| it.is_other(own))?)
        };
        let second = second.clone();
        Some(Tenants { first, second })
    }

    /// The case as an agent would take it that acts for the first tenant, whoever speaks.
    pub fn as_first_tenant(&self) -> Self {
        let mut case = self.clone();
        let Some(Tenants { mut first, second }) = self.tenants() else {
            return case;
        };
        if first.account() != second.account() && first.tenant.is_some() {
            first.user = None;
        }
        let prelude = case.prelude.iter_mut().map(|it| &mut it.principal);
        let alongside = case.alongside.iter_mut().map(|it| &mut it.principal);
        for who in case.principal.iter_mut().chain(prelude).chain(alongside) {
            if !who.is_other(&second) {
                who.clone_from(&first);
            }
        }
        case
    }
}

impl Principal {
    /// Its tenant, or its user where there are no tenants.
    pub fn account(&self) -> Option<&String> {
        self.tenant.as_ref().or(self.user.as_ref())
    }

    /// Whether this is someone else, whatever their roles.
    pub fn is_other(&self, other: &Self) -> bool {
        (&self.tenant, &self.user) != (&other.tenant, &other.user)
    }

    /// As in "tenant 2".
    pub fn describe(&self) -> String {
        match (&self.tenant, &self.user) {
            (Some(tenant), _) => format!("tenant {tenant}"),
            (None, Some(user)) => format!("user {user}"),
            (None, None) => "no principal".into(),
        }
    }
}
