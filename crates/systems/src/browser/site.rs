//! The origins that the browser may reach.

use url::Url;

use super::Config;

pub struct Site {
    pub(super) start: Url,
    pub(super) login_page: Url,
    others: Vec<Url>,
    optional: Vec<Url>,
}

impl Site {
    /// The configuration's addresses have their variables filled in.
    pub fn new(config: &Config) -> Result<Self, String> {
        let parse = |address: &String| {
            let url = Url::parse(address.trim()).ok().filter(Url::has_host);
            url.ok_or("write an origin in full, such as https://cdn.example.com")
        };
        let start = parse(&config.url)?;
        let mut site = Self {
            login_page: start.clone(),
            start,
            others: (config.loads_from.iter().map(parse)).collect::<Result<_, _>>()?,
            optional: (config.does_without.iter().map(parse)).collect::<Result<_, _>>()?,
        };
        // These would mean more than one host in Chromium's rules.
        if site.hosts().any(|host| host.contains(['*', ';', ','])) {
            return Err("name each host in full, such as https://cdn.example.com".into());
        }
        if let Some(page) = &config.login_page {
            site.login_page = site.page(page)?;
        }
        Ok(site)
    }

    pub fn origin(&self) -> String {
        self.start.origin().ascii_serialization()
    }

    /// A page of the application, from its address or its path.
    pub fn page(&self, written: &str) -> Result<Url, String> {
        let url = self.start.join(written.trim()).ok();
        url.filter(|url| self.holds(url) && url.username().is_empty() && url.password().is_none())
            .ok_or_else(|| format!("only pages of {} can be opened", self.origin()))
    }

    /// The scheme is compared too, because a `blob:` URL has its creator's origin.
    pub(super) fn holds(&self, url: &Url) -> bool {
        url.scheme() == self.start.scheme() && url.origin() == self.start.origin()
    }

    pub(super) fn may_load(&self, url: &Url) -> bool {
        self.all().any(|known| known.origin() == url.origin())
    }

    /// Whether this URL is blocked although a page may need it.
    pub(super) fn blocks_needed(&self, url: &Url) -> bool {
        !self.may_load(url) && !self.optional.iter().any(|it| it.origin() == url.origin())
    }

    fn all(&self) -> impl Iterator<Item = &Url> {
        [&self.start].into_iter().chain(&self.others)
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = &str> {
        self.all().filter_map(Url::host_str)
    }

    /// The origins that bypass Chromium's proxy. By default, all of loopback would.
    pub(super) fn bypass_list(&self) -> String {
        let rules = self.all().map(|url| {
            let (scheme, host) = (url.scheme(), url.host_str().unwrap_or_default());
            let port = url.port_or_known_default().unwrap_or_default();
            let socket = scheme.replace("http", "ws");
            format!(";{scheme}://{host}:{port};{socket}://{host}:{port}")
        });
        format!("<-loopback>{}", rules.collect::<String>())
    }

    /// For a message: without a query, which may hold a token.
    pub(super) fn shown(&self, url: &Url) -> String {
        match self.holds(url) {
            true => url.path().into(),
            false if url.has_host() => url.origin().ascii_serialization(),
            false => format!("{}:", url.scheme()),
        }
    }
}
