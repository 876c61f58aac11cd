# shellcheck shell=bash disable=SC2154  # tools/package sets the variables.

rpm_spec() {  # PACKAGE ROOT
  cat <<SPEC
Name: $1
Version: $version
Release: 1
Summary: $(summary_of "$1")
License: Unspecified
Packager: $maintainer
# It would offer the bundled libraries to other packages.
AutoReqProv: no
Requires: glibc >= 2.28
SPEC
  case $1 in
    railcheck) echo "Requires: railcheck-controller = $version-1" ;;
    railcheck-agent) printf '%s\n' 'Requires: libibverbs.so.1(IBVERBS_1.12)(64bit)' 'Requires(post): systemd' ;;
    railcheck-controller) echo 'Requires(post): systemd' ;;
  esac
  printf '%s\n' %description "$(description_of "$1")" %install "cp -a $2/. %{buildroot}"
  # The argument is how many versions stay installed.
  # shellcheck disable=SC2016
  [[ $1 == railcheck ]] || printf '%s\n' %post "$(after_installing "$1")" \
    %preun '[ "$1" = 0 ] || exit 0' "$(before_removing "$1")" \
    %postun '[ "$1" = 0 ] || exit 0' "$(after_purging "$1")"
  echo %files
  (cd "$2" && find . -type d -path '*railcheck*' -printf '%%dir /%P\n' \
    -o -type f -path './etc/*' -printf '%%config(noreplace) /%P\n' -o -type f -printf '/%P\n' | sort)
}

make_rpm() {  # PACKAGE ROOT MACHINE
  rpm_spec "$1" "$2" >"$work/$1.spec"
  # The files stay as they are, in a format that RHEL 8 reads.
  rpmbuild -bb --quiet --target "$3-linux" --define "_topdir $work/rpm" --define "_tmppath $work" \
    --define "_rpmdir $out" --define '_rpmfilename %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm' \
    --define '__os_install_post %{nil}' --define 'debug_package %{nil}' --define '_build_id_links none' \
    --define '_binary_payload w6.gzdio' --define '_buildhost localhost' \
    --define 'use_source_date_epoch_as_buildtime 1' --define 'build_mtime_policy clamp_to_source_date_epoch' \
    --define 'source_date_epoch_from_changelog 0' "$work/$1.spec"
}
