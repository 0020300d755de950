//! What a person is asked about a call, and how the answer is given to the gate.

use crate::shown_call::ShownCall;

/// Where a call stands with the person who may have to approve it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Approval {
    /// There is nobody to ask, so a call that needs approval is denied.
    #[default]
    NobodyToAsk,
    /// A call that needs it gets a reply with a [`Question`].
    MayAsk,
    /// The question with this token was answered with yes.
    Given(String),
    /// It was answered with anything else, or not at all.
    Withheld(String),
}

/// What to ask a person about one call.
#[derive(Clone, Debug)]
pub struct Question {
    pub(crate) token: String,
    pub(crate) call: ShownCall,
}

impl Question {
    /// The tool and its checked arguments as text, with secrets hidden, and nothing in it that could be
    /// taken for markup or could hide other text.
    pub fn message(&self) -> &str {
        &self.call.message
    }

    /// A JSON object with the `caller`, the `tool`, its `arguments` with secrets hidden, and the `message`.
    pub fn json(&self) -> &str {
        &self.call.json
    }

    /// What to admit the same call again with.
    pub fn answer(&self, is_approved: bool) -> Approval {
        if is_approved {
            Approval::Given(self.token.clone())
        } else {
            Approval::Withheld(self.token.clone())
        }
    }
}
