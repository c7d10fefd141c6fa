//! The macros of the `ferry` crate, which documents them.

use proc_macro::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Expr, ItemFn, parse_macro_input, parse_quote};

#[proc_macro_derive(Plain)]
pub fn plain(input: TokenStream) -> TokenStream {
    let DeriveInput { ident, mut generics, data, .. } = parse_macro_input!(input);
    let Data::Struct(data) = data else {
        let problem = "only a struct can be Plain, since a sender may send any bytes; send a number, or use serde";
        return Error::new(ident.span(), problem).into_compile_error().into();
    };
    let (types, members) = (Vec::from_iter(data.fields.iter().map(|field| &field.ty)), data.fields.members());
    let parameters = Vec::from_iter(generics.type_params().map(|parameter| parameter.ident.clone()));
    for parameter in parameters {
        generics.make_where_clause().predicates.push(parse_quote!(#parameter: ::ferry::Plain));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    quote! {
        #[automatically_derived]
        unsafe impl #parameters ::ferry::Plain for #ident #arguments #bounds {
            const PACKED: usize = 0 #(+ <#types as ::ferry::Plain>::PACKED)*;

            #[inline]
            unsafe fn datatype() -> ::ferry::raw::MPI_Datatype {
                static KNOWN: ::ferry::__private::Known = ::ferry::__private::Known::new();
                unsafe {
                    KNOWN.datatype::<Self, _>(|| {
                        [#(::ferry::__private::Field::at::<#types>(::core::mem::offset_of!(Self, #members))),*]
                    })
                }
            }
        }
    }
    .into()
}

#[proc_macro_attribute]
pub fn test(arguments: TokenStream, function: TokenStream) -> TokenStream {
    let (mut ranks, mut options): (Expr, Expr) = (parse_quote!(2), parse_quote!(""));
    let parser = syn::meta::parser(|argument| {
        let place = match argument.path.get_ident() {
            Some(name) if name == "ranks" => &mut ranks,
            Some(name) if name == "options" => &mut options,
            _ => return Err(argument.error("expected `ranks = N` or `options = \"...\"`")),
        };
        argument.value()?.parse().map(|value| *place = value)
    });
    parse_macro_input!(arguments with parser);
    let mut function = parse_macro_input!(function as ItemFn);
    let (attributes, name) = (std::mem::take(&mut function.attrs), &function.sig.ident);
    quote! {
        #[::core::prelude::v1::test]
        #(#attributes)*
        fn #name() {
            #function
            ::ferry::__private::run_test(concat!(module_path!(), "::", stringify!(#name)), #ranks, #options, #name);
        }
    }
    .into()
}
