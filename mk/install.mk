# Installing and packaging.
#
#   make install [PREFIX=/usr/local] [DESTDIR=...]   and `make uninstall`
#   make dist                                        a tarball of the last commit, in $(BUILD)
#   make deb [DEB_MAINTAINER='Name <address>']       a Debian package, in $(BUILD)
#   make docs                                        rewrite docs/commands.md from the commands' help, and the plot
#   make test-install                                build programs against an installed tree; check the ABI
#   make abi-baseline                                accept today's ABI as tests/install/abi.txt

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/libfttt
UNITDIR ?= $(PREFIX)/lib/systemd/system
DEB_MAINTAINER ?= none (a local build)

HEADERS := $(wildcard runtime/include/fttt/*)
MANUAL := $(BUILD)/man
STATIC_LDLIBS = $(LDLIBS) -lstdc++ -lm -pthread

$(MANUAL)/commands.md: scripts/manual.py scripts/library_manual.py scripts/roff.py packaging/libfttt.3.in $(COMMANDS) $(HEADERS) $(EXAMPLE_FILES)
	@rm -rf $(@D)
	$(call say,DOC)$(PYTHON) -B scripts/manual.py $(VERSION) $(@D) $(COMMANDS)

# $(call configure,TEMPLATE,DIRECTORY) installs the template with this installation's values in it.
define configure
sed -e 's|@VERSION@|$(VERSION)|g' -e 's|@SONAME@|$(SONAME)|g' -e 's|@PREFIX@|$(PREFIX)|g' \
  -e 's|@BINDIR@|$(BINDIR)|g' -e 's|@LIBDIR@|$(LIBDIR)|g' -e 's|@INCLUDEDIR@|$(INCLUDEDIR)|g' \
  -e 's|@DOCDIR@|$(DOCDIR)|g' -e 's|@STATIC_LDLIBS@|$(STATIC_LDLIBS)|g' $(1) | \
  install -Dm644 /dev/stdin '$(DESTDIR)$(2)/$(notdir $(basename $(1)))'

endef

UNIT_TEMPLATES := $(wildcard packaging/*.service.in)

.PHONY: install uninstall dist deb docs test-install abi-baseline
all: $(MANUAL)/commands.md
install: all
	$(call install_commands,$(DESTDIR)$(BINDIR))
	@install -Dm644 -t '$(DESTDIR)$(LIBDIR)' $(SHARED_LIBRARY) $(BUILD)/lib/libfttt.a
	@ln -sf $(notdir $(SHARED_LIBRARY)) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	@ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libfttt.so'
	@install -Dm644 -t '$(DESTDIR)$(INCLUDEDIR)/fttt' $(HEADERS)
	@install -Dm644 -t '$(DESTDIR)$(MANDIR)/man1' $(MANUAL)/man1/*
	@install -Dm644 -t '$(DESTDIR)$(MANDIR)/man3' $(MANUAL)/man3/*
	@install -Dm644 -t '$(DESTDIR)$(DOCDIR)' $(wildcard *.md)
	@install -Dm644 -t '$(DESTDIR)$(DOCDIR)/docs' $(wildcard docs/*.*)
	@install -Dm644 -t '$(DESTDIR)$(DOCDIR)/examples' $(EXAMPLE_FILES)
	@$(call configure,$(MANUAL)/libfttt.3.in,$(MANDIR)/man3)
	@$(call configure,packaging/fttt.pc.in,$(LIBDIR)/pkgconfig)
	@$(call configure,packaging/fttt-config.cmake.in,$(LIBDIR)/cmake/fttt)
	@$(call configure,packaging/fttt-config-version.cmake.in,$(LIBDIR)/cmake/fttt)
	@$(foreach unit,$(UNIT_TEMPLATES),$(call configure,$(unit),$(UNITDIR)))
	@$(refresh_linker_cache)

refresh_linker_cache = if [ -z '$(DESTDIR)' ] && [ "$$(id -u)" = 0 ]; then PATH="$$PATH:/sbin" ldconfig; fi

uninstall:
	rm -f $(foreach command,$(notdir $(COMMANDS)),'$(DESTDIR)$(BINDIR)/$(command)' '$(DESTDIR)$(MANDIR)/man1/$(command).1')
	rm -f $(foreach unit,$(UNIT_TEMPLATES),'$(DESTDIR)$(UNITDIR)/$(notdir $(basename $(unit)))')
	rm -f '$(DESTDIR)$(LIBDIR)'/libfttt.* '$(DESTDIR)$(LIBDIR)/pkgconfig/fttt.pc'
	rm -f '$(DESTDIR)$(MANDIR)'/man3/libfttt*.3 '$(DESTDIR)$(MANDIR)'/man3/ft_tt_*.3
	rm -f '$(DESTDIR)$(BINDIR)/$(COMMANDS_DIRECTORY)/$(notdir $(COMMANDS_LIBRARY))'
	rm -rf '$(DESTDIR)$(INCLUDEDIR)/fttt' '$(DESTDIR)$(LIBDIR)/cmake/fttt' '$(DESTDIR)$(DOCDIR)'
	@$(refresh_linker_cache)

docs: $(MANUAL)/commands.md
	cp $< docs/commands.md
	$(PYTHON) scripts/plot_rates.py docs/performance.md >$(BUILD)/rates.svg && cp $(BUILD)/rates.svg docs

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=libfttt-$(VERSION)/ -o $(BUILD)/libfttt-$(VERSION).tar.gz HEAD

deb: all
	@rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory install DESTDIR=$(abspath $(BUILD))/deb/debian/libfttt PREFIX=/usr \
	  LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	@packaging/build-deb.sh $(BUILD)/deb $(VERSION) '$(DEB_MAINTAINER)' $(BUILD)

# Without its tools, since `sudo make install` after `make` must build nothing.
test-install: all
	@rm -rf $(BUILD)/installed
	@$(MAKE) --no-print-directory install DESTDIR=$(abspath $(BUILD))/installed PREFIX=/opt/fttt \
	  CXX=false CROSS=false LD=false AR=false PYTHON=false
	@tests/install/check.sh $(abspath $(BUILD))/installed /opt/fttt

abi-baseline: libraries
	$(PYTHON) scripts/abi.py runtime/include $(SHARED_LIBRARY) >$(BUILD)/abi.txt
	cp $(BUILD)/abi.txt tests/install/abi.txt
