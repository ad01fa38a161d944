//! How a symbol is linked, and where it is put.

use varloc_mir::ir::{Align, Binding, Substitute, ThreadLocal, Visibility};

use crate::error::Result;
use crate::lower::layout::required_alignment;
use crate::model::{self, Global};

pub struct Linkage {
    pub binding: Binding,
    pub visibility: Visibility,
    pub substitute: Substitute,
    pub is_discardable: bool,
    pub is_near: bool,
    /// Whether the definition is only there for the optimiser: `available_externally`.
    pub is_advisory: bool,
    pub thread_local: Option<ThreadLocal>,
    pub align: Option<Align>,
    pub section: Option<String>,
    pub comdat: Option<String>,
}

impl Linkage {
    pub fn of(Global { properties, pos, .. }: &Global) -> Result<Self> {
        use model::Linkage as Kind;
        let binding = match properties.linkage {
            Kind::External | Kind::AvailableExternally | Kind::Appending => Binding::Global,
            Kind::LinkOnce | Kind::LinkOnceOdr | Kind::Weak | Kind::WeakOdr | Kind::ExternWeak => {
                Binding::Weak
            }
            Kind::Internal => Binding::Local,
            Kind::Private => Binding::Private,
            Kind::Common => Binding::Common,
        };
        let visibility = match properties.visibility {
            model::Visibility::Default => Visibility::Default,
            model::Visibility::Hidden => Visibility::Hidden,
            model::Visibility::Protected => Visibility::Protected,
        };
        // LLVM leaves out `dso_local` where it is implied.
        let is_near = properties.is_dso_local
            || matches!(binding, Binding::Local | Binding::Private)
            || (visibility != Visibility::Default && properties.linkage != Kind::ExternWeak);
        Ok(Linkage {
            binding,
            visibility,
            substitute: match properties.linkage {
                Kind::LinkOnceOdr | Kind::WeakOdr => Substitute::Equivalent,
                _ => Substitute::ByBinding,
            },
            is_discardable: matches!(properties.linkage, Kind::LinkOnce | Kind::LinkOnceOdr),
            is_near,
            is_advisory: properties.linkage == Kind::AvailableExternally,
            thread_local: properties.thread_local.map(thread_local_model),
            align: properties
                .align
                .map(|align| required_alignment(align.bytes(), *pos))
                .transpose()?,
            section: properties.section.clone(),
            comdat: properties
                .comdat
                .as_ref()
                .map(|comdat| comdat.name.symbol(*pos))
                .transpose()?,
        })
    }
}

fn thread_local_model(model: model::ThreadLocal) -> ThreadLocal {
    match model {
        model::ThreadLocal::GeneralDynamic | model::ThreadLocal::LocalDynamic => {
            ThreadLocal::Dynamic
        }
        model::ThreadLocal::InitialExec => ThreadLocal::InitialExec,
        model::ThreadLocal::LocalExec => ThreadLocal::LocalExec,
    }
}
