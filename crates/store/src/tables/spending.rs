//! What model calls have consumed, by day, principal, agent and model.
//!
//! Each call adds a row to `charges`, and the sweep folds those into `spending`. If calls changed the sums themselves,
//! all the commits for one model would conflict.

use baton_domain::{Principal, Usage};
use baton_transitions::Spending;

use super::{Select, Tables, present};
use crate::{Result, backend::params};

const GROUP: &str = "day, principal, agent, model";
const FIGURES: [&str; 6] = ["calls", "unpriced", "input", "cached", "output", "nanodollars"];
/// Keeps a provider's absurd figure from overflowing a sum.
const LARGEST: u64 = 1 << 44;

fn sums() -> String {
    FIGURES.map(|figure| format!("CAST(SUM({figure}) AS BIGINT)")).join(", ")
}

impl Tables<'_> {
    pub(super) fn add_charge(&mut self, Spending { day, principal, agent, model, usage }: &Spending) -> Result<()> {
        let mut params = params![*day, principal.name(), agent.as_str(), model.as_str()];
        params.extend(params![usage.model_calls, usage.unpriced_calls]);
        let figures = [usage.input_tokens, usage.cached_tokens, usage.output_tokens, (usage.usd * 1e9).round() as u64];
        params.extend(figures.map(|figure| (figure.min(LARGEST) as i64).into()));
        self.sql.write_row("INSERT INTO charges VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)", params)
    }

    /// Whether [`Self::fold_charges`] has anything to do.
    pub fn has_charges(&mut self) -> Result<bool> {
        Ok(!self.rows("SELECT 1 FROM charges LIMIT 1", params![], |_| Ok(()))?.is_empty())
    }

    /// Adds the charges to the sums. Both statements see the same rows.
    pub fn fold_charges(&mut self) -> Result<()> {
        let added = FIGURES.map(|figure| format!("{figure} = spending.{figure} + excluded.{figure}")).join(", ");
        let sums = format!("SELECT {GROUP}, {} FROM charges WHERE true GROUP BY {GROUP}", sums());
        self.sql
            .execute(&format!("INSERT INTO spending {sums} ON CONFLICT ({GROUP}) DO UPDATE SET {added}"), params![])?;
        self.sql.execute("DELETE FROM charges", params![])
    }

    pub(super) fn find_spending(&mut self, from_day: i64, principal: Option<&Principal>) -> Result<Vec<Spending>> {
        let both = "(SELECT * FROM spending UNION ALL SELECT * FROM charges) AS both_tables";
        let mut select = Select::new(&format!("SELECT {GROUP}, {} FROM {both}", sums()));
        select.and("day >= ?", Some(from_day));
        select.and("principal = ?", principal.map(Principal::name));
        select.push(&format!("GROUP BY {GROUP} ORDER BY {GROUP}"), Vec::new());
        self.rows(&select.sql, select.params, |row| {
            let (figure, text) = (|at| present(row.number(at)?), |at| present(row.text(at)?));
            let usage = Usage {
                model_calls: figure(4)?.try_into().unwrap_or(u32::MAX),
                unpriced_calls: figure(5)?.try_into().unwrap_or(u32::MAX),
                input_tokens: figure(6)?.unsigned_abs(),
                cached_tokens: figure(7)?.unsigned_abs(),
                output_tokens: figure(8)?.unsigned_abs(),
                usd: figure(9)? as f64 / 1e9,
            };
            let (agent, model) = (text(2)?.to_owned(), text(3)?.to_owned());
            Ok(Spending { day: figure(0)?, principal: Principal::named(text(1)?), agent, model, usage })
        })
    }
}
