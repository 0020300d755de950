//! Why a call that needs a person's approval does not run.

/// What a call takes from the store, where it is admitted twice: to be put to a person, and with
/// the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Charging {
    /// All of it, at once.
    #[default]
    Whole,
    /// All but its marks. Its key and budgets are then given back, and its rates bound how often a
    /// person is asked.
    Trial,
    /// All but the rates that its trial took.
    Approved,
}

/// Each is a `denied` refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unapproved {
    /// A person is being asked. The call is to be admitted again with the answer.
    Asking,
    /// There is nobody to ask.
    NobodyToAsk,
    /// The person said no, or did not answer.
    Declined,
    /// The approval was used, has expired, or is for another call or caller.
    Stale,
    /// The arguments are too long to show whole.
    TooLong,
}

impl Unapproved {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Asking => "approval",
            Self::NobodyToAsk => "no_approver",
            Self::Declined => "not_approved",
            Self::Stale => "stale_approval",
            Self::TooLong => "too_long_to_approve",
        }
    }

    /// `@` stands for the tool.
    pub(super) fn text(self) -> &'static str {
        match self {
            Self::Asking => {
                "The call was not made: this call to @ is waiting for a person's approval."
            }
            Self::NobodyToAsk => {
                "This call to @ is denied: it needs a person's approval, and there is nobody to ask. \
                 Tell the user, and do not send it again."
            }
            Self::Declined => {
                "This call to @ is denied: it needs a person's approval, which was not given. Do not \
                 send it again unless the user asks."
            }
            Self::Stale => {
                "This call to @ is denied: its approval was already used, has expired or is for \
                 another call. Send it afresh to have a person asked again."
            }
            Self::TooLong => {
                "This call to @ is denied: it needs a person's approval, and its arguments are too \
                 long to show. Send something smaller, in several calls if need be."
            }
        }
    }
}
